FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends libportaudio2 \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 midsag

# The dependencies get a layer of their own, so that a change to the source rebuilds in seconds.
WORKDIR /usr/src/midsag
COPY pyproject.toml constraints.txt ./
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
    | pip install --no-cache-dir --no-compile -c constraints.txt -r /dev/stdin \
    && find /usr/local/lib/python3.11/site-packages -type d -name tests -prune -exec rm -r {} +

# The user cannot write bytecode, so the imports write it now, for only the modules that the services load.
COPY . .
RUN pip install --no-cache-dir --no-deps . \
    && python -c "import aiohttp.web, av, cv2, mcap.writer, msgpack, msgspec, numpy.fft, numpy.random, soundfile, zmq.asyncio, zmq.auth.thread" \
    && midsag invert shared/midsag/synth/speaker/demo.midsag shared/midsag/synth/speaker/demo -o /tmp/trial \
    && rm -rf /tmp/trial /root/.cache

COPY deploy/healthy /usr/local/bin/
USER midsag
WORKDIR /home/midsag
ENTRYPOINT ["midsag"]
