package profile

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestShorterNamesKeepTheTellingPart(t *testing.T) {
	for name, want := range map[string][]string{
		"main": nil,
		"cmd/compile/ssa.(*state).alloc (inlined)": {"cmd/compile/ssa.(*state).alloc", "ssa.(*state).alloc", "alloc"},
		"net/http.serve.func3.1":                   {"http.serve.func3.1", "serve.func3.1"},
		"std::vector<std::pair<a, b> >::push(int)": {"std::vector::push", "push"},
		"tree<int>::copy(node*) [clone .isra.0]":   {"tree::copy", "copy"},
		"a::f()::{lambda()#1}::operator()() const": {"a::f::{lambda#1}::operator()", "f::{lambda#1}::operator()"},
		"parse.constprop.0":                        nil,
		"[truncated]":                              nil,
	} {
		if got := ShorterNames(name); got[0] != name || !slices.Equal(got[1:], want) {
			t.Errorf("%s: got %q, want %q after itself", name, got, want)
		}
	}
}

func TestBriefNames(t *testing.T) {
	for name, want := range map[string]string{
		"it<int*, v<int> > std::find<it<int*>, int>(it<int*>, int const&) (inlined)": "std::find (inlined)",
		"node<a const, b>* tree<a>::alloc::operator()<a const&>(a const&) const":     "tree::alloc::operator()",
		"void (anonymous namespace)::sort<&(operator<(a, a))>(a*)":                   "(anonymous namespace)::sort",
		"os<char>& std::operator<< <traits<char> >(os<char>&, char const*)":          "std::operator<<",
		"<alloc::vec::Vec<T> as core::ops::Drop>::drop":                              "<alloc::vec::Vec as core::ops::Drop>::drop",

		"bool std::operator==<a>(a, a)":          "std::operator==",
		"operator<(a, b)":                        "operator<",
		"ptr<a>::operator->() const &":           "ptr::operator->",
		"operator new[](unsigned long)":          "operator new[]",
		"operator delete(void*)@plt":             "operator delete@plt",
		"s::operator char const*() const":        "s::operator char const*",
		"name[abi:cxx11](int)":                   "name",
		"core::ptr::drop_in_place<fn(u8) -> u8>": "core::ptr::drop_in_place",
		"main.(*List[go.shape.int]).Add":         "main.(*List).Add",
		"JS:*handle /srv/my app/x.js:1:2":        "JS:*handle /srv/my app/x.js:1:2",
		"cut<short":                              "cut<short",
	} {
		if got := BriefName(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestNamesOnlyGetShorter(t *testing.T) {
	pieces := []string{"a", "é", "0", ".", "/", "::", "(", "<", "[", "]", ">", ")", " ", "operator", " const", " [clone ", "->", "{"}
	rapid.Check(t, func(t *rapid.T) {
		var name string
		for _, piece := range rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces") {
			name += piece
		}
		if forms := ShorterNames(name); !slices.IsSortedFunc(forms, func(a, b string) int { return len(b) - len(a) }) {
			t.Fatalf("%q gives %q", name, forms)
		}
	})
}
