# The CPU image:    docker build -t bids_dpn .
# With CUDA:        --build-arg TORCH=cuda
# With film models: --build-arg EXTRAS=cluster,video
# Without download: --build-context atlases=FOLDER, a folder that bids_dpn_fetch has filled
ARG BASE_IMAGE=python:3.14.8-slim-trixie

FROM scratch AS atlases
COPY NOTICE /

# hadolint ignore=DL3006
FROM ${BASE_IMAGE} AS build
ARG TORCH=cpu
ARG TORCH_CPU_INDEX=https://download.pytorch.org/whl/cpu
ARG EXTRAS=cluster
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/src/constraints.txt BIDS_DPN_DATA=/opt/bids_dpn
COPY constraints.txt /src/
# hadolint ignore=DL3013
RUN python3 -m venv /opt/venv \
    && if [ "$TORCH" = cpu ] && [ -n "$TORCH_CPU_INDEX" ]; then export PIP_EXTRA_INDEX_URL="$TORCH_CPU_INDEX"; fi \
    && pip install --no-cache-dir --retries 1 torch
COPY . /src
# Tests and C++ headers are a fifth of the environment, and nothing runs them.
RUN pip install --no-cache-dir "/src[$EXTRAS]" \
    && pip uninstall --yes pip \
    && find /opt/venv -type d \( -name tests -o -path '*/torch/test' -o -path '*/torch/include' \) -prune -exec rm -r {} + \
    && find /opt/venv -path '*/torch/bin/*' -type f ! -name torch_shm_manager -delete
COPY --from=atlases / /given
RUN mkdir "$BIDS_DPN_DATA" \
    && find /given -maxdepth 1 \( -name '*.nii.gz' -o -name '*.dlabel.nii' -o -name models -o -name templateflow \) -exec cp -r {} "$BIDS_DPN_DATA" \; \
    && case "$EXTRAS" in *video*) bids_dpn_fetch --film-models ;; *) bids_dpn_fetch ;; esac \
    && rm -f "$BIDS_DPN_DATA"/*.h5 \
    && cp /src/LICENSE /src/NOTICE "$BIDS_DPN_DATA" \
    && chmod -R a+rX "$BIDS_DPN_DATA"

# hadolint ignore=DL3006
FROM ${BASE_IMAGE}
ARG REVISION=unknown
LABEL org.opencontainers.image.title="bids_dpn" \
      org.opencontainers.image.description="Tell two groups apart from fMRI. Holds atlases for non-commercial use: see /opt/bids_dpn/NOTICE." \
      org.opencontainers.image.version="0.2.0" \
      org.opencontainers.image.revision="$REVISION" \
      org.opencontainers.image.licenses="Apache-2.0 AND LicenseRef-Brainnetome AND LicenseRef-Dev-Atlas"
COPY --from=build /opt/venv /opt/venv
COPY --from=build /opt/bids_dpn /opt/bids_dpn
# Any user may run it: one without a name or a home gets these, and caches go to the temporary folder.
ENV PATH=/opt/venv/bin:$PATH BIDS_DPN_DATA=/opt/bids_dpn HOME=/nonexistent USER=bids_dpn \
    PYTHONNOUSERSITE=1 PYTHONDONTWRITEBYTECODE=1
ENTRYPOINT ["bids_dpn"]
CMD ["--help"]
