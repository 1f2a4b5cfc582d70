FROM python:3.11.13-slim-bookworm AS base
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 NUMBA_CACHE_DIR=/var/cache/streamer
# A container may run as any user, who must be able to write the state and to read the kernels.
RUN useradd --create-home --uid 10001 streamer \
    && install -d -o streamer -g streamer -m 1777 /var/lib/streamer \
    && install -d -o streamer -g streamer -m 755 /var/cache/streamer
COPY pyproject.toml constraints.txt README.md /src/
COPY streamer /src/streamer
COPY bootstrap /src/bootstrap
ARG EXTRAS=postgres
RUN pip install --constraint /src/constraints.txt "/src[$EXTRAS]"
# By number, which Kubernetes' runAsNonRoot needs.
USER 10001
# Seeding and scoring compile the kernels, which containers would else do as they start.
RUN streamer demo-seed --state /tmp/warm \
    && printf 'Received: a\nSubject: b\n\nc\n' >/tmp/warm/mail.eml \
    && streamer score /tmp/warm/mail.eml --state /tmp/warm \
    && rm -r /tmp/warm

FROM base AS test
USER root
COPY --chown=streamer . /home/streamer/project
WORKDIR /home/streamer/project
RUN pip install "pip>=25.1" && pip install --constraint constraints.txt --group dev
USER 10001
CMD ["pytest"]

FROM base AS service
ENV STREAMER_STATE=/var/lib/streamer HEALTH_PORT=9464
WORKDIR /var/lib/streamer
VOLUME /var/lib/streamer
EXPOSE 8080 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['HEALTH_PORT'])); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["streamer"]
CMD ["run"]
