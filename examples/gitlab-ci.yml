tokenizer:
  image: python:3.12
  variables:
    TOKEQUIV_URL: https://example.com/OWNER/tokequiv.git@REF
    PIP_CACHE_DIR: $CI_PROJECT_DIR/.cache/pip
    TOKEQUIV_CACHE: $CI_PROJECT_DIR/.cache/tokequiv
    HF_HUB_CACHE: $CI_PROJECT_DIR/.cache/hub
  cache:
    key: tokequiv
    paths: [.cache/]
    when: always
  script:
    - pip install "git+$TOKEQUIV_URL"
    - ./convert openai-community/gpt2 out/model.gguf # your converter
    - >-
      tokequiv check openai-community/gpt2 gguf:out/model.gguf
      --accept tokequiv-accepted.toml --report-dir tokequiv-report
  artifacts:
    when: always
    paths: [tokequiv-report/]
    reports:
      junit: tokequiv-report/junit.xml
