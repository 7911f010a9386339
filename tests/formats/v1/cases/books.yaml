- id: emma
  prompt: Where is Emma?
  expected: [B7]
