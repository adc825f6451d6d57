# ringprint with QEMU, a Linux kernel and a warm cache, so that a container needs no network.
# Programs that were built elsewhere run here if their C library is no newer than this one's.
ARG BASE=debian:trixie-slim
FROM $BASE

RUN apt-get update -q \
    && apt-get install -qy --no-install-recommends \
        ca-certificates libatomic1 libstdc++6 python3-venv qemu-system-x86 \
    && rm -rf /var/lib/apt/lists/*

ENV PATH=/opt/ringprint/bin:$PATH RINGPRINT_CACHE=/var/cache/ringprint
COPY . /usr/src/ringprint
RUN python3 -m venv /opt/ringprint \
    && pip install -q --no-cache-dir -c /usr/src/ringprint/constraints.txt '/usr/src/ringprint[plot]' \
    && install /usr/src/ringprint/scripts/search-tests.sh /opt/ringprint/bin/search-tests

# Builds the C library, and fetches and boots Linux. Any user may add to the cache.
RUN ringprint run paper linux-race && chmod -R a+rwX "$RINGPRINT_CACHE"

# Debian's packages with the shared libraries or interpreters that your tests need.
ARG PACKAGES=
RUN if [ -n "$PACKAGES" ]; then \
        apt-get update -q && apt-get install -qy --no-install-recommends $PACKAGES; \
    fi

CMD ["ringprint", "--help"]
