"""What runs inside the sandbox, beside generated code. It may import only itself and the standard library."""
