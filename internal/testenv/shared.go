package testenv

import "os"

// Freestanding links a C source as a small shared object for a clang target, such as aarch64-linux-gnu, and returns
// its bytes.
func (s *Sandbox) Freestanding(source, target string, flags ...string) []byte {
	s.t.Helper()
	Tool(s.t, "ld.lld")
	flags = append(flags, "--target="+target, "-shared", "-fPIC", "-nostdlib", "-fno-builtin", "-fuse-ld=lld", "-Wl,--build-id,-z,max-page-size=256")
	content, err := os.ReadFile(s.Compile("freestanding.so", "clang", source, flags...))
	if err != nil {
		s.t.Fatal(err)
	}
	return content
}
