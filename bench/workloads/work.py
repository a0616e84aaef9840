"""Parses, prints and compares the first N modules of Python's library, then prints the seconds that took."""
import ast, difflib, glob, json, os, sys, time

start = time.perf_counter()
for path in sorted(glob.glob(os.path.dirname(os.__file__) + "/*.py"))[: int(sys.argv[1])]:
    text = open(path, encoding="utf-8").read()
    tree = ast.parse(text)
    json.loads(json.dumps(ast.dump(tree).split(",")))
    list(difflib.unified_diff(text.splitlines(), ast.unparse(tree).splitlines()))
print(time.perf_counter() - start)
