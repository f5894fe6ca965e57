# Adds a recorder, which writes to the folder MIDSAG_RECORDINGS when asked to.
services:
  recorder:
    profiles: !reset []
    stop_grace_period: 20s # to finish the file
    volumes:
      - type: bind
        source: ${MIDSAG_RECORDINGS:?set it to a folder}
        target: /recordings
        bind: { create_host_path: false }
