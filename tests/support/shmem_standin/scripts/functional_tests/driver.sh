# driver.sh PROGRAM SUITE LOGS. Each start is noted in $TURNS; the starts listed in $CRASH_AT let $CRASH fail.
# As in many releases of the real one, the next line is not the first.
#!/bin/bash
declare -A TEST_NUMBERS=(
  ["get"]="0"
  ["put"]="1"
  ["init"]="2"
  ["alltoall"]="3"
)
APP=$1 suite=$2 logs=$3 failed=
echo "$PWD" >>"${TURNS:-/dev/null}"
if [[ " $CRASH_AT " == *" $(grep -cx "$PWD" "${TURNS:-/dev/null}") "* ]]; then export CRASH_NOW=1; fi

one() {
    local name=$1_n$2_w$3_${PER_GROUP:-z}$4${5:+_$5B}
    echo "Test:   $name"
    if (($2 > 2)); then echo "Skip:   $name ($2 greater than 2)" && return; fi
    mpirun "$APP" -a "${TEST_NUMBERS[$1]}" $5 >"$logs/$name.log" 2>&1 && return
    if [[ $RETRY_PASSES ]]; then unset CRASH_NOW; fi
    mpirun "$APP" -a "${TEST_NUMBERS[$1]}" $5 >"$logs/$name.retry.log" 2>&1 || failed+=" $name"
}

case $suite in
heatmap) one get 2 1 1 1048576 && one put 2 1 1 1048576 ;;
all) one init 2 1 1 && one put 2 1 1 1048576 && one alltoall 8 1 1 1024 ;;
*host) echo "Skip: host tests require IPC backend" ;;
*tiles) PER_GROUP=wf one put 2 1 4 1024 ;;
*) one $suite ;;
esac
if [[ $failed ]]; then echo "TESTS FAILED (even after retry): $failed"; else echo "TESTS PASSED"; fi
echo ========
[[ -z $failed ]]
