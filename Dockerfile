# `backstory serve`, with its PostgreSQL driver and its embedding model. See docs/deployment.md.
FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN python -m venv /opt/backstory \
    && /opt/backstory/bin/pip install --no-cache-dir --constraint constraints.txt '.[postgres]'
# With the model in the image, a replica starts without the internet.
RUN HF_HOME=/opt/backstory/models /opt/backstory/bin/python -c \
    "from backstory.recall.model_files import fetch_model; from backstory.settings import Embedding; \
model = Embedding(); fetch_model(model.model, model.file)" \
    && chmod -R a+rX /opt/backstory

FROM python:3.12-slim
RUN useradd --uid 10001 --user-group --home-dir /data --shell /usr/sbin/nologin backstory \
    && install -d -o backstory -g backstory -m 700 /data
COPY --from=build /opt/backstory /opt/backstory
ENV PATH=/opt/backstory/bin:$PATH \
    HF_HOME=/opt/backstory/models \
    HOME=/data \
    BACKSTORY_HOME=/data/backstory \
    BACKSTORY_HOST=0.0.0.0 \
    BACKSTORY_PORT=8765
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8765
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s CMD ["python", "-c", \
    "import http.client, os, sys; link = http.client.HTTPConnection('127.0.0.1', int(os.environ['BACKSTORY_PORT']), timeout=8); link.request('GET', '/health'); sys.exit(link.getresponse().status != 200)"]
ENTRYPOINT ["backstory"]
CMD ["serve"]
