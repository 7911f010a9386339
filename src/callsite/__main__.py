from callsite.cli.main import main

main()
