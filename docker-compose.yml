# The demo, one container a service: `docker compose up`, then open the link that the viewer prints.
# The files in deploy/ change it for a real speaker; see docs/how-to/operators/docker.md.
name: midsag

x-service: &service
  image: ${MIDSAG_IMAGE:-midsag}
  pull_policy: never # the bus builds it
  init: true
  restart: unless-stopped
  stop_grace_period: 3s
  user: ${MIDSAG_USER:-1000:1000}
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: { driver: local } # it rotates
  environment: { MIDSAG_PRIVATE_NETWORK: "1" }

x-client: &client
  <<: *service
  depends_on: [bus]

x-health: &health
  interval: 10s
  timeout: 15s
  retries: 3
  start_period: 60s

networks:
  # The host has no address on this network, so none of its accounts can reach the keyless bus.
  default:
    internal: true
    driver_opts: { com.docker.network.bridge.inhibit_ipv4: "true" }
  outside: # for published ports, and for devices on the lab's network

services:
  bus:
    <<: *service
    build: { context: ., dockerfile: deploy/Dockerfile }
    command: service bus --bus tcp://0.0.0.0:7350
    healthcheck: { <<: *health, test: healthy bus }
  capture-audio:
    <<: *client
    command: service capture-audio --demo --bus tcp://bus:7350
    healthcheck: { <<: *health, test: healthy capture-audio }
  capture-video:
    <<: *client
    command: service capture-video --demo --bus tcp://bus:7350 --compress never
    healthcheck: { <<: *health, test: healthy capture-video }
  capture-coils:
    <<: *client
    command: service capture-coils --demo --bus tcp://bus:7350
    networks: [default, outside]
    healthcheck: { <<: *health, test: healthy capture-coils }
  acoustic:
    <<: *client
    command: service acoustic --demo --bus tcp://bus:7350
    healthcheck: { <<: *health, test: healthy acoustic }
  face:
    <<: *client
    command: service face --demo --bus tcp://bus:7350
    healthcheck: { <<: *health, test: healthy face }
  invert-audio:
    <<: *client
    command: service invert-audio --demo --bus tcp://bus:7350
    healthcheck: { <<: *health, test: healthy invert-audio }
  invert-face:
    <<: *client
    command: service invert-face --demo --bus tcp://bus:7350
    healthcheck: { <<: *health, test: healthy invert-face }
  fusion:
    <<: *client
    command: service fusion --demo --bus tcp://bus:7350
    healthcheck: { <<: *health, test: healthy fusion }
  viewer:
    <<: *client
    command: service viewer --demo --bus tcp://bus:7350 --host 0.0.0.0 ${MIDSAG_PROMPTS:+--prompts /prompts.txt}
    environment:
      MIDSAG_PRIVATE_NETWORK: "1"
      MIDSAG_TOKEN_FILE: /tmp/viewer.token
      MIDSAG_PUBLISHED_PORT: ${MIDSAG_PORT:-7360}
    healthcheck: { <<: *health, test: healthy viewer }
    networks: [default, outside]
    ports: ["127.0.0.1:${MIDSAG_PORT:-7360}:7360"]
  trainer:
    <<: *client
    command: service trainer --demo --bus tcp://bus:7350
    cpu_shares: 2 # training yields to the live services
    healthcheck: { <<: *health, test: healthy trainer }
  recorder:
    <<: *client
    profiles: [record] # it runs only with deploy/record.yml
    command: service recorder --bus tcp://bus:7350 --output /recordings
    healthcheck: { <<: *health, test: healthy recorder }
