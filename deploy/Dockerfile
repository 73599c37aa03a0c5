# From the repository's root: docker build -f deploy/Dockerfile -t dal .
FROM python:3.11-slim AS build
# For studies made with --encoder: --build-arg EXTRAS='[encoder]'
ARG EXTRAS=""
WORKDIR /src
COPY pyproject.toml README.md ./
COPY dal dal
RUN python -m venv /opt/dal && /opt/dal/bin/pip install --no-cache-dir ".${EXTRAS}"

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group dal && install -d -o dal -g dal /srv/dal
COPY --from=build /opt/dal /opt/dal
ENV PATH=/opt/dal/bin:$PATH
ENV DASK_CONFIG=/etc/dal/dask.yaml
# Only /tmp and /srv/dal need to be writable, and any user id works.
ENV HOME=/tmp
ENV NUMBA_CACHE_DIR=/tmp/numba
USER 10001:10001
WORKDIR /srv/dal
CMD ["dal", "--help"]
