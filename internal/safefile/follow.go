package safefile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// maxLinks is the kernel's limit on the links in one path.
const maxLinks = 40

// Follow returns what a path leads to, which need not exist yet, for a writer that puts a new file in its place.
// A link of /proc to something with no name, such as a pipe, is returned as it is.
//
// It keeps the rule of fs.protected_symlinks whether or not the kernel does: in a sticky directory that anyone
// can write, only our own links and those of the directory's owner are followed.
func Follow(path string) (string, error) {
	target := path
	for range maxLinks {
		link, err := os.Lstat(target)
		if err != nil || link.Mode()&fs.ModeSymlink == 0 {
			if reached, err := os.Stat(path); err == nil && !os.SameFile(reached, link) {
				return path, nil
			}
			return target, nil
		}
		// The paths are not cleaned, because ".." after a link to a directory is that directory's parent.
		dir, _ := filepath.Split(target)
		if isPlanted(link, dir+".") {
			return "", fmt.Errorf("%s is another user's symbolic link in a shared directory, so it is not followed; remove it, or choose another name", target)
		}
		if target, err = os.Readlink(target); err != nil {
			return "", err
		}
		if !filepath.IsAbs(target) {
			target = dir + target
		}
		dir, name := filepath.Split(target)
		if plain, err := filepath.EvalSymlinks(dir + "."); err == nil {
			target = filepath.Join(plain, name)
		}
	}
	return "", fmt.Errorf("%s is a loop of symbolic links; remove it, or choose another name", path)
}

func isPlanted(link fs.FileInfo, dir string) bool {
	const shared = fs.ModeSticky | 0o002
	parent, err := os.Stat(dir)
	return err != nil || parent.Mode()&shared == shared && Owner(link) != os.Geteuid() && Owner(link) != Owner(parent)
}
