# What the demos share: a scratch folder, and a throwaway MySQL on the loopback address.

shop=$(cd "$(dirname "$0")" && pwd)/shop.sql
work=$(mktemp -d)
server=
port=$((10000 + RANDOM % 20000))
cd "$work"

clean_up() {
  if [ -n "$server" ]; then
    kill -KILL "$server" 2>/dev/null || true
    wait "$server" 2>/dev/null || true
  fi
  rm -rf "$work"
}
trap clean_up EXIT

heading() { printf '\n== %s\n' "$*"; }
sql() { mysql --no-defaults --socket="$work/socket" --user=root "$@"; }

give_up() {
  cat mysqld.log >&2
  echo "demo: MySQL did not start; if port $port is taken, run the demo again" >&2
  exit 1
}

start_mysql() {
  local flags=(--no-defaults --datadir="$work/data" --innodb-redo-log-capacity=8M)
  if [ "$(id -u)" = 0 ]; then flags+=(--user=root); fi
  mysqld "${flags[@]}" --initialize-insecure >mysqld.log 2>&1 || give_up
  mysqld "${flags[@]}" --bind-address=127.0.0.1 --port="$port" --socket="$work/socket" \
    --skip-name-resolve --mysqlx=OFF >mysqld.log 2>&1 &
  server=$!
  until sql -e 'DO 1' 2>/dev/null; do
    kill -0 "$server" 2>/dev/null || give_up
    sleep 0.2
  done
}

change() {
  echo "mysql> $1"
  sql shop -e "$1"
}

open_shop() {
  heading "Starting MySQL on 127.0.0.1:$port with a shop of 4 products and 1,000 orders"
  start_mysql
  sql <"$shop"
}
