name: Stack

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - store: SQLite
            compose: docker compose --profile test
          - store: PostgreSQL
            compose: docker compose --env-file deploy/postgres.env --profile test
    name: Tests against the stack on ${{ matrix.store }}
    steps:
      - uses: actions/checkout@v4
      - run: ${{ matrix.compose }} build
      - run: ${{ matrix.compose }} run --rm test pytest --slow
      - if: failure()
        run: ${{ matrix.compose }} logs --no-color --tail 200
      - if: always()
        run: ${{ matrix.compose }} down --volumes
