# The texts at MIDSAG_PROMPTS, for the page's prompter. Use it with record.yml.
services:
  viewer:
    volumes:
      - type: bind
        source: ${MIDSAG_PROMPTS:?set it to a file of texts}
        target: /prompts.txt
        read_only: true
        bind: { create_host_path: false }
