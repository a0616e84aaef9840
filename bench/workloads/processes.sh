# Starts eight short processes in each round, as a configure script does. The argument is the number of rounds.
for round in $(seq "$1"); do
  date | sed "s/0/$round/" | tr a-z A-Z | sort | grep -c A
  ls /usr | awk '{ print $1 }' | wc -l
done >/dev/null
