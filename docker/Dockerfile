# Two images: `reader`, which only serves, and `batch`, which runs builds, Airflow and Spark.

FROM python:3.11.14-slim-bookworm AS base
RUN useradd --uid 10001 --create-home packhouse \
    && install -d -o packhouse -g packhouse /srv/workspace \
    && python -m venv /opt/packhouse
ENV PATH=/opt/packhouse/bin:$PATH PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1
WORKDIR /srv/workspace

FROM base AS wheel
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheel /source /source/online

FROM base AS reader
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    pip install "$(echo /wheel/packhouse_reader-*.whl)[elasticsearch,hosting]"
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/readyz', timeout=5)"]
CMD ["packhouse", "serve", "--host", "0.0.0.0", "--log-requests"]

FROM base AS batch
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o packhouse -g packhouse /srv/airflow /srv/staging /home/packhouse/.cache
COPY constraints.txt /opt/constraints.txt
# PyPI's torch brings 3 GB of CUDA libraries.
RUN pip install --constraint /opt/constraints.txt --index-url https://download.pytorch.org/whl/cpu torch
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    pip install --constraint /opt/constraints.txt \
    "$(echo /wheel/packhouse-*.whl)[airflow,databases,elasticsearch,hosting,neo4j]"
COPY dags/packhouse_workspace.py /opt/dags/
COPY docker/example.py docker/services.yml /opt/example/
ENV AIRFLOW_HOME=/srv/airflow SPARK_HOME=/opt/packhouse/lib/python3.11/site-packages/pyspark
USER 10001
