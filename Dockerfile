FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY shared shared
COPY services services
RUN python -m venv /opt/phylostream \
    && /opt/phylostream/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/phylostream /opt/phylostream
RUN useradd --uid 10001 phylostream && install --directory --owner phylostream /data
ENV PATH=/opt/phylostream/bin:$PATH
# Any address but loopback needs access tokens, so a container that is given none refuses to start.
ENV PHYLOSTREAM_HOST=0.0.0.0
ENV PHYLOSTREAM_DATA=/data
USER 10001
WORKDIR /tmp
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["phylostream"]
CMD ["serve"]
