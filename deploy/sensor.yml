# The camera of a second Linux machine. Use this file alone, there; the bus's machine uses second-machine.yml.
name: midsag-sensor

services:
  capture-video:
    extends: { file: ../docker-compose.yml, service: capture-video }
    build: { context: .., dockerfile: deploy/Dockerfile }
    depends_on: !reset []
    command: service capture-video --bus tcp://${MIDSAG_BUS_HOST:?set it to the address of the bus}:7350 --source /dev/video0
    healthcheck:
      interval: 30s
      test: nice midsag status --bus tcp://${MIDSAG_BUS_HOST}:7350 --require capture-video
    environment: { MIDSAG_KEYS: /keys, MIDSAG_PRIVATE_NETWORK: "0" }
    devices: ["${MIDSAG_CAMERA:-/dev/video0}:/dev/video0"]
    group_add: ["${MIDSAG_VIDEO_GROUP:-video}"]
    volumes:
      - type: bind
        source: ${MIDSAG_KEYS:?set it to the copy of the client folder}
        target: /keys
        read_only: true
        bind: { create_host_path: false }
