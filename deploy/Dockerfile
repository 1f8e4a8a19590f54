# From the repository's root: docker build -f deploy/Dockerfile -t hullwatch .
FROM python:3.11.14-slim-bookworm AS base
ENV PATH=/opt/hullwatch/bin:$PATH

FROM base AS build
# Dependencies first, so that a change to the source reuses their layer.
COPY deploy/constraints.txt /src/deploy/
RUN python -m venv /opt/hullwatch \
    && pip install --no-cache-dir --requirement /src/deploy/constraints.txt
COPY . /src
RUN pip install --no-cache-dir --constraint /src/deploy/constraints.txt /src

FROM base
RUN useradd --uid 10001 --user-group --home-dir /tmp --no-create-home hullwatch \
    && install --directory --owner hullwatch --group hullwatch /var/cache/hullwatch
COPY --from=build /opt/hullwatch /opt/hullwatch
ENV NUMBA_CACHE_DIR=/var/cache/hullwatch \
    HULLWATCH_HTTP=0.0.0.0:6066 \
    PYTHONUNBUFFERED=1
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /tmp
# This serves hosts with the builder's CPU model. Any other compiles again when it starts.
RUN python -c "from hullwatch_worker.kafka.bulk import compile_ahead; compile_ahead()"
EXPOSE 6066
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 6066); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["hullwatch"]
CMD ["worker"]
