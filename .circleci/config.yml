# Publishing needs the project variables IMAGE (such as your-account/bids_dpn), DOCKER_USER and DOCKER_TOKEN.
version: 2.1

executors:
  python:
    docker:
      - image: cimg/python:3.14
    environment:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
  machine:
    machine:
      image: ubuntu-2404:current

jobs:
  test:
    executor: python
    steps:
      - checkout
      - run:
          name: Lint, type-check and test
          command: make test

  lowest:
    executor: python
    steps:
      - checkout
      - run:
          name: Install the test tools, then lower all else as far as pyproject.toml allows
          command: |
            pip install uv
            uv venv .venv
            uv pip install --torch-backend cpu --editable '.[dev]' pip
            uv pip install --torch-backend cpu --upgrade --resolution lowest-direct --editable '.[cluster,tracking,video]'
      - run: .venv/bin/pytest --quiet

  image:
    executor: machine
    steps:
      - checkout
      - run:
          name: Build
          command: docker build --build-arg REVISION="$CIRCLE_SHA1" --tag bids_dpn .
      - run:
          name: Run both levels as a stranger, offline and read-only
          command: |
            mkdir -m 777 data out
            run() { docker run --rm --network none --read-only --tmpfs /tmp --user 4321:4321 "$@"; }
            run -v "$PWD/data:/data" --entrypoint python bids_dpn -m bids_dpn.demo /data
            atlas=/data/atlases/tpl-MNI152NLin2009cAsym_atlas-Demo_dseg.nii.gz
            run -v "$PWD/data:/data:ro" -v "$PWD/out:/out" bids_dpn /data /out participant --atlas "$atlas"
            run -v "$PWD/data:/data:ro" -v "$PWD/out:/out" bids_dpn /data /out group
      - run:
          name: Validate the output
          command: |
            python3 -m venv /tmp/validator
            /tmp/validator/bin/pip install --constraint constraints.txt bids-validator-deno
            /tmp/validator/bin/bids-validator-deno out
      - run: docker save bids_dpn --output bids_dpn.tar
      - persist_to_workspace:
          root: .
          paths: [bids_dpn.tar]

  publish:
    executor: machine
    steps:
      - attach_workspace:
          at: .
      - run:
          name: Push the image that was tested
          command: |
            docker load --input bids_dpn.tar
            printf %s "$DOCKER_TOKEN" | docker login --username "$DOCKER_USER" --password-stdin
            for tag in "${CIRCLE_TAG#v}" latest; do
              docker tag bids_dpn "$IMAGE:$tag"
              docker push "$IMAGE:$tag"
            done

workflows:
  main:
    jobs:
      - test:
          filters: &releases
            tags:
              only: /^v\d+\.\d+\.\d+$/
      - lowest:
          filters: *releases
      - image:
          filters: *releases
      - publish:
          requires: [test, lowest, image]
          filters:
            <<: *releases
            branches:
              ignore: /.*/
