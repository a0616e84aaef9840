// Spends its time in a search that is inlined into a template, whose name is far wider than a terminal.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

struct UniqueList {
  std::vector<int> items;
  __attribute__((always_inline)) void add(int value) {
    if (std::find(items.begin(), items.end(), value) == items.end())
      items.push_back(value);
  }
};

template <typename Map> struct Indexer {
  template <typename Key> __attribute__((noinline)) typename Map::iterator fill(Map &map, const Key &key, int count) {
    UniqueList &list = map[key];
    for (int i = 0; i < count; i++)
      list.add(i);
    return map.begin();
  }
};

int main() {
  std::map<std::string, UniqueList> map;
  return Indexer<decltype(map)>().fill(map, std::string("word"), 40000) == map.end();
}
