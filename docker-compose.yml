# The example shop on every service. Run docker/passwords.sh once, then `docker compose up --wait`.
# docs/deployment.md explains it.
name: packhouse

x-health: &health
  interval: 10s
  timeout: 20s
  retries: 6
  start_period: 2m

x-reader-environment: &reader-environment
  JOURNAL_URL: postgresql://packhouse:${JOURNAL_PASSWORD:?run docker/passwords.sh}@postgresql/packhouse
  ELASTIC_PASSWORD: ${ELASTIC_PASSWORD:?run docker/passwords.sh}

x-batch-environment: &batch-environment
  <<: *reader-environment
  NEO4J_PASSWORD: ${NEO4J_PASSWORD:?run docker/passwords.sh}

x-batch: &batch
  build: {context: ., dockerfile: docker/Dockerfile, target: batch}
  init: true
  cap_drop: [ALL]
  restart: unless-stopped
  volumes:
    - workspace:/srv/workspace
    - staging:/srv/staging
    - models:/home/packhouse/.cache
    - airflow:/srv/airflow

x-airflow-environment: &airflow-environment
  <<: *batch-environment
  PACKHOUSE_WORKSPACE: /srv/workspace
  AIRFLOW__API__SECRET_KEY: ${AIRFLOW_SECRET:?run docker/passwords.sh}
  AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_SECRET:?run docker/passwords.sh}
  AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
  AIRFLOW__CORE__DAGS_FOLDER: /opt/dags
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://airflow:8080/execution/
  AIRFLOW__CORE__LOAD_EXAMPLES: "false"
  AIRFLOW__CORE__PARALLELISM: "6"
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${AIRFLOW_DATABASE_PASSWORD:?run docker/passwords.sh}@postgresql/airflow

services:
  reader:
    build: {context: ., dockerfile: docker/Dockerfile, target: reader}
    init: true
    cap_drop: [ALL]
    restart: unless-stopped
    environment: *reader-environment
    volumes: ["workspace:/srv/workspace"]
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      example: {condition: service_completed_successfully}

  example:
    <<: *batch
    restart: "no"
    command: [sh, -ec, "python /opt/example/example.py; test -e .packhouse/current.json || packhouse build"]
    environment: *batch-environment
    depends_on:
      postgresql: {condition: service_healthy}
      elasticsearch: {condition: service_healthy}
      neo4j: {condition: service_healthy}
      spark-worker: {condition: service_healthy}

  postgresql:
    image: postgres:17.6-bookworm
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run docker/passwords.sh}
      JOURNAL_PASSWORD: ${JOURNAL_PASSWORD:?run docker/passwords.sh}
      AIRFLOW_DATABASE_PASSWORD: ${AIRFLOW_DATABASE_PASSWORD:?run docker/passwords.sh}
    command: [postgres, -c, max_connections=200]
    volumes:
      - postgresql:/var/lib/postgresql/data
      - ./docker/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    ports: ["127.0.0.1:5432:5432"]
    healthcheck:
      <<: *health
      # Over TCP, since the server that runs the first start's scripts answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1]

  elasticsearch:
    image: docker.elastic.co/elasticsearch/elasticsearch:9.6.0
    user: "1000:0"
    restart: unless-stopped
    environment:
      ELASTIC_PASSWORD: ${ELASTIC_PASSWORD:?run docker/passwords.sh}
      ES_JAVA_OPTS: -Xms1g -Xmx1g
      # By default it takes no new index once the host's disk is 90% full, however much that leaves.
      cluster.routing.allocation.disk.watermark.low: 1gb
      cluster.routing.allocation.disk.watermark.high: 1gb
      cluster.routing.allocation.disk.watermark.flood_stage: 1gb
      discovery.type: single-node
      ingest.geoip.downloader.enabled: "false"
      xpack.security.enabled: "true"
      xpack.security.http.ssl.enabled: "false"
    volumes: ["elasticsearch:/usr/share/elasticsearch/data"]
    ports: ["127.0.0.1:9200:9200"]
    healthcheck:
      <<: *health
      test: [CMD-SHELL, 'curl -fsu "elastic:$$ELASTIC_PASSWORD" "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow"']

  neo4j:
    image: neo4j:5.26.30-community
    user: "7474:7474"
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?run docker/passwords.sh}
      NEO4J_client_allow__telemetry: "false"
      NEO4J_dbms_usage__report_enabled: "false"
    volumes: ["neo4j:/data"]
    ports: ["127.0.0.1:7474:7474", "127.0.0.1:7687:7687"]
    healthcheck:
      <<: *health
      test: [CMD-SHELL, 'NEO4J_PASSWORD="$${NEO4J_AUTH#*/}" cypher-shell -u neo4j "RETURN 1"']

  # Spark runs from the batch image, so that it has the driver's version and user.
  spark-master:
    <<: *batch
    command: [spark-class, org.apache.spark.deploy.master.Master, --host, spark-master]
    environment:
      SPARK_MASTER_OPTS: -Dspark.master.rest.enabled=false
    volumes: []
    healthcheck:
      <<: *health
      test: [CMD, curl, -fs, "http://spark-master:8080/json/"]

  spark-worker:
    <<: *batch
    command: [spark-class, org.apache.spark.deploy.worker.Worker, --work-dir, /tmp/work, --memory, 2g, "spark://spark-master:7077"]
    volumes: ["staging:/srv/staging"]
    depends_on:
      spark-master: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, curl, -fs, "http://spark-worker:8081/json/"]

  airflow:
    <<: *batch
    command:
      - sh
      - -ec
      - |
        (umask 077; printf '{"admin": "%s"}' "$$ADMIN_PASSWORD" >"$$AIRFLOW_HOME/simple_auth_manager_passwords.json.generated")
        airflow db migrate
        exec airflow api-server
    environment:
      <<: *airflow-environment
      ADMIN_PASSWORD: ${AIRFLOW_ADMIN_PASSWORD:?run docker/passwords.sh}
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      example: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, curl, -fs, "http://127.0.0.1:8080/api/v2/monitor/health"]

  airflow-scheduler:
    <<: *batch
    command: [airflow, scheduler, --skip-serve-logs]
    environment: *airflow-environment
    depends_on:
      airflow: {condition: service_healthy}
    healthcheck:
      <<: *health
      interval: 1m
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]

  airflow-dag-processor:
    <<: *batch
    command: [airflow, dag-processor]
    environment: *airflow-environment
    depends_on:
      airflow: {condition: service_healthy}
    healthcheck:
      <<: *health
      interval: 1m
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

volumes:
  airflow:
  elasticsearch:
  models:
  neo4j:
  postgresql:
  staging:
  workspace:
