FROM python:3.12-slim

# The decode step is compiled on first start, for the processor that it finds.
RUN apt-get update && apt-get install -y --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*

# For a GPU image, name PyTorch's CUDA index here, and run the container with --gpus.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
WORKDIR /src
COPY constraints.txt requirements.txt ./
RUN pip install --no-cache-dir -c constraints.txt --extra-index-url "$TORCH_INDEX" torch \
    && pip install --no-cache-dir -c constraints.txt -r requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps . \
    && useradd --create-home --uid 1000 shiftvoice \
    && install -d -o shiftvoice /data

USER shiftvoice
WORKDIR /home/shiftvoice
ENV HF_HOME=/data/hub TTS_CACHE_DIR=/data/compiled TTS_VOICES_DIR=/data/voices TTS_BOOKS_DIR=/data/books \
    GRADIO_SERVER_NAME=0.0.0.0 GRADIO_SERVER_PORT=7860
VOLUME /data
EXPOSE 7860
HEALTHCHECK --start-period=5m CMD ["python", "-c", \
    "import os, urllib.request as web; web.urlopen(f\"http://127.0.0.1:{os.environ['GRADIO_SERVER_PORT']}/health\")"]
CMD ["shiftvoice", "serve"]
