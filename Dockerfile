ARG BASE=python:3.12-slim
FROM ${BASE}

COPY requirements.txt /opt/ci-eval/
RUN python3 -m venv /opt/ci-eval/venv \
    && /opt/ci-eval/venv/bin/pip install --no-cache-dir --no-deps -r /opt/ci-eval/requirements.txt

COPY pyproject.toml README.md LICENSE /opt/ci-eval/source/
COPY ci_eval /opt/ci-eval/source/ci_eval
RUN /opt/ci-eval/venv/bin/pip install --no-cache-dir --no-deps /opt/ci-eval/source \
    && ln -s /opt/ci-eval/venv/bin/ci-eval /usr/local/bin/ci-eval

COPY container/entrypoint.py /opt/ci-eval/

# GitHub needs no USER and no WORKDIR. No shell, because it would drop inputs that have a hyphen.
ENTRYPOINT ["/opt/ci-eval/venv/bin/python", "-I", "/opt/ci-eval/entrypoint.py"]
CMD ["check"]
