// Templates, lambdas and methods, so that most code is inlined several levels deep.
#include <algorithm>
#include <cstdio>
#include <vector>

namespace shapes {
struct Box {
	int width, height;
	int area() const { return width * height; }
};

template <class T> T median(std::vector<T> items) {
	std::sort(items.begin(), items.end(), [](const T &a, const T &b) { return a.area() < b.area(); });
	return items[items.size() / 2];
}
} // namespace shapes

extern "C" unsigned checksum(const void *data, unsigned long size);

int main(int argc, char **) {
	struct Local {
		__attribute__((noinline)) static shapes::Box make(int n) { return {n % 7, shapes::Box{n, n}.area() % 11}; }
	};
	std::vector<shapes::Box> boxes;
	for (int i = 0; i < argc * 100; i++)
		boxes.push_back(Local::make(i));
	std::printf("%d %u\n", shapes::median(boxes).area(), checksum(boxes.data(), boxes.size()));
}
