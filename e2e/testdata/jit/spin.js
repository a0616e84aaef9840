function spinInNode(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0; // line 3
  return sum;
}
const start = process.cpuUsage();
while (process.cpuUsage(start).user < 400000) spinInNode(3e6);
console.log(process.pid);
require("fs").readFileSync(0); // until the test lets it end
