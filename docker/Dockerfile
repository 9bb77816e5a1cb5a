# perf-compare, with a pull request and its merge-base ready to measure. See docs/ci.md.
#
#   docker build -f docker/Dockerfile --build-arg PR_NUM=225 -t perf-compare:pr225 .
#   docker run --rm -v "$PWD/results:/results" perf-compare:pr225 perf-compare --suite heatmap --iterations 5

# Any Debian or Ubuntu image whose python3 is 3.10 or later.
ARG BASE=docker.io/rocm/dev-ubuntu-22.04:latest
FROM ${BASE}

USER root
# Some revisions of rocprof-compute do not start without the en_US.UTF-8 locale.
# On ROCm 7, `profile` needs its native collector, which is built with CMake, libdw and zlib.
# heaptrack and gperftools find the causes in compiled code, and need no permission.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates git locales python3 python3-venv \
        cmake g++ libdw-dev make pkg-config zlib1g-dev \
        heaptrack libgoogle-perftools4 \
    && rm -rf /var/lib/apt/lists/* \
    && localedef -i en_US -f UTF-8 en_US.UTF-8
ENV LANG=en_US.UTF-8

COPY requirements.txt constraints.txt /usr/src/perf-compare/
WORKDIR /usr/src/perf-compare
RUN python3 -m venv /opt/perf-compare \
    && /opt/perf-compare/bin/pip install --no-cache-dir -c constraints.txt -r requirements.txt
COPY . .
RUN /opt/perf-compare/bin/pip install --no-cache-dir --no-deps . \
    && install -m 755 docker/launcher.py /usr/local/bin/perf-compare

ARG REPO_URL=https://github.com/ROCm/rocm-systems.git
ARG PROJECT_DIR=projects/rocprofiler-compute
ARG BASE_BRANCH=develop
ARG PR_NUM=
ARG OPTIONS=
# Any new value makes the build fetch the PR again, instead of reusing a cached layer.
ARG REFRESH=
ENV XDG_CACHE_HOME=/var/lib/perf-compare/cache MPLCONFIGDIR=/var/lib/perf-compare/cache/matplotlib
# Open to every user, so that `docker run --user` can leave results that are not root's.
RUN git config --system --add safe.directory '*' \
    && UV_NO_CACHE=1 /opt/perf-compare/bin/python docker/prepare.py \
        --url="$REPO_URL" --project-dir="$PROJECT_DIR" --base-branch="$BASE_BRANCH" --pr="$PR_NUM" \
        --options="$OPTIONS" --home=/var/lib/perf-compare --results=/results \
    && mkdir -p /results "$MPLCONFIGDIR" \
    && chmod -R a+rwX /var/lib/perf-compare /results

WORKDIR /results
ENTRYPOINT []
CMD ["perf-compare", "--help"]
