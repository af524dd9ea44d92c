#!/bin/bash
# Lints the repository's JavaScript, type-checks the console, and drives it in Chromium against a real server.
# Needs Node.js 20 and: sudo apt-get install chromium redis-server
set -euo pipefail

fahao=$(realpath "${1:?usage: tests/console/run.sh PATH_TO_FAHAO_BINARY}")
cd "$(dirname "$0")"
npm ci --no-audit --no-fund --ignore-scripts --prefer-offline --loglevel=error
(cd ../.. && tests/console/node_modules/.bin/eslint --config tests/console/eslint.config.js --max-warnings 0 .)
node_modules/.bin/tsc --checkJs --noEmit --strict
node browser.js "$fahao"
