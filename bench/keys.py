"""Times the browser's keys: python3 bench/keys.py PERFX RECORDING [RUNS]

A key's time runs until the browser's last write before it falls silent, so it includes all work that the key starts.
"""
import fcntl, os, pty, select, statistics, struct, sys, termios, time

DOWN, END, HOME = "\x1b[B", "\x1b[F", "\x1b[H"
KEYS = [
    ("move", DOWN), ("last row", END), ("first row", HOME),
    ("unfold", "\r"), ("unfold all below", "e"), ("unfold all below", "e"), ("fold", "C"),
    ("sort", "o"), ("unfold", "\r"), ("fold", "C"), ("sort", "o"),
    ("zoom into a command", "t"), ("zoom out", "t"), ("zoom into an object", "d"), ("zoom out", "d"),
    ("zoom into the kernel", "k"), ("relative shares", "F"), ("relative shares", "F"), ("zoom out", "k"),
    ("list threads", "T"), ("move", DOWN), ("zoom into a thread", "\r"), ("zoom out", "t"),
    ("search", "/"), ("search", "r"), ("search", "\x15"), ("search", "\r"),
    ("flame graph", "g"), ("move", DOWN), ("zoom into a box", "\r"), ("invert", "r"), ("invert", "r"),
    ("zoom the flame graph", "k"), ("zoom the flame graph", "k"), ("back", "g"),
    ("sort", "o"), ("annotate", "a"), ("back", "q"), ("sort", "o"), ("unfold the screen", "E"),
]


def last_write(terminal, silence):
    last, text = time.perf_counter(), b""
    while select.select([terminal], [], [], 30 if not text or b"working" in text else silence)[0]:
        text, last = os.read(terminal, 1 << 20), time.perf_counter()
    return last


def run(times):
    pid, terminal = pty.fork()
    if pid == 0:
        fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
        os.execve(sys.argv[1], ["perfx", "report", "-i", sys.argv[2]], {**os.environ, "TERM": "xterm-256color"})
    last_write(terminal, 1.5)
    for step, (_, key) in enumerate(KEYS):
        start = time.perf_counter()
        os.write(terminal, key.encode())
        times[step].append(1000 * (last_write(terminal, 0.3) - start))
    os.close(terminal)
    os.waitpid(pid, 0)


times, slowest = [[] for _ in KEYS], {}
for _ in range(int(sys.argv[3]) if len(sys.argv) > 3 else 3):
    run(times)
for (name, _), taken in zip(KEYS, times):
    slowest[name] = max(slowest.get(name, 0), statistics.median(taken))
print("| Key | ms |\n|---|---|")
for name, taken in slowest.items():
    print(f"| {name} | {taken:.0f} |")
