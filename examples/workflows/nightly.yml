# Search a port deeply each night, on several models and with a new seed.
name: tokenizer port
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: gpt2, model: openai-community/gpt2 }
          - { name: t5, model: google-t5/t5-small }
    steps:
      - uses: actions/checkout@v5
      - run: cargo build --release # your port
      - uses: OWNER/tokequiv@REF
        with:
          sources: |
            ${{ matrix.model }}
            cmd:target/release/my-port {model}
          accept: accepted/${{ matrix.name }}.toml
          profile: full
          args: --seed random
          artifact-name: tokequiv-${{ matrix.name }}
