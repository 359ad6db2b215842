FROM node:22-bookworm-slim AS node

FROM python:3.13-slim-bookworm AS build
# The wheel's build runs npm, to put the Studio in it.
COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm && python -m venv /opt/deertrail
WORKDIR /source
COPY requirements requirements
RUN /opt/deertrail/bin/pip install --no-cache-dir -r requirements/base.txt
COPY . .
RUN /opt/deertrail/bin/pip install --no-cache-dir -c requirements/dev.txt ".[postgres,mysql,s3,otel,temporal]" \
    && test -f /opt/deertrail/lib/python3.13/site-packages/deertrail/api/static/index.html

FROM python:3.13-slim-bookworm
RUN useradd --create-home --uid 1000 deertrail && install -d -o deertrail /data
COPY --from=build /opt/deertrail /opt/deertrail
ENV PATH=/opt/deertrail/bin:$PATH DEERTRAIL_HOME=/data
USER deertrail
WORKDIR /home/deertrail
VOLUME /data
EXPOSE 8420
ENTRYPOINT ["deertrail"]
CMD ["serve", "--host", "0.0.0.0"]
