# From the repository's root: docker build -f deploy/Dockerfile -t tickstate .
FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY tickstate tickstate
ENV UV_PROJECT_ENVIRONMENT=/opt/tickstate UV_COMPILE_BYTECODE=1
RUN uv sync --locked --no-dev --no-editable --extra ccxt --extra dex

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home --home-dir /var/lib/tickstate tickstate
COPY --from=build /opt/tickstate /opt/tickstate
ENV PATH=/opt/tickstate/bin:$PATH TICKSTATE_CACHE_DIR=/var/lib/tickstate/cache
USER 10001
VOLUME /var/lib/tickstate
HEALTHCHECK CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:9464/healthz', timeout=3)"]
ENTRYPOINT ["tickstate"]
CMD ["run", "/etc/tickstate/tickstate.toml"]
