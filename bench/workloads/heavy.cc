#include <bits/stdc++.h>
int main(int, char** argv) {
  std::map<std::string, std::vector<int>> seen;
  std::regex pattern(argv[1]);
  for (std::string line; std::getline(std::cin, line);) seen[line].push_back(std::regex_search(line, pattern));
  return seen.size();
}
