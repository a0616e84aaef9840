//go:build !linux

package analyze

func adviseHugePages([]byte) {}
