# Convert one model on every change, and audit the result against its origin.
name: tokenizer
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: ./convert openai-community/gpt2 out/model.gguf # your converter
      - uses: OWNER/tokequiv@REF
        with:
          sources: |
            openai-community/gpt2
            gguf:out/model.gguf
          accept: tokequiv-accepted.toml
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }} # only for gated or private models
