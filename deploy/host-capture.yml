# Leaves capture to the host, since Docker Desktop has no devices. The bus opens to this machine alone, with keys.
x-client: &client
  environment: { MIDSAG_KEYS: /keys }
  volumes:
    - type: bind
      source: ${MIDSAG_KEYS:?set it to the folder that midsag keys made}/client
      target: /keys
      read_only: true
      bind: { create_host_path: false }

services:
  bus:
    environment: { MIDSAG_KEYS: /keys, MIDSAG_PRIVATE_NETWORK: "0" }
    volumes:
      - type: bind
        source: ${MIDSAG_KEYS}
        target: /keys
        read_only: true
        bind: { create_host_path: false }
    networks: [default, outside]
    ports: ["127.0.0.1:${MIDSAG_BUS_PORTS:-7350-7352}:7350-7352"]
  capture-video:
    profiles: [elsewhere]
  capture-audio:
    profiles: [elsewhere]
  capture-coils:
    profiles: [elsewhere]
  acoustic: *client
  face: *client
  invert-audio: *client
  invert-face: *client
  fusion: *client
  viewer: *client
  trainer: *client
  recorder: *client
