//go:build linux

package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/perfx/perfx/internal/cli"
)

const docDir = "share/doc/perfx/"

// stage puts everything but the binary in the tree.
func (r *release) stage() error {
	root := cli.Commands()
	root.InitDefaultCompletionCmd()
	var bash, zsh, fish bytes.Buffer
	if err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true)); err != nil {
		return err
	}
	licences, err := r.linkedLicences()
	if err != nil {
		return err
	}
	files := map[string][]byte{
		"share/bash-completion/completions/perfx":    bash.Bytes(),
		"share/zsh/site-functions/_perfx":            zsh.Bytes(),
		"share/fish/vendor_completions.d/perfx.fish": fish.Bytes(),
		docDir + "THIRD-PARTY-LICENSES":              licences,
	}
	for name, page := range r.manPages(root) {
		files["share/man/man1/"+name+".1.gz"] = compress(page)
	}
	for from, to := range map[string]string{"LICENSE": "copyright", "README.md": "README.md", "CHANGELOG.md": "CHANGELOG.md"} {
		if files[docDir+to], err = os.ReadFile(from); err != nil {
			return err
		}
	}
	for name, content := range files {
		if err := writeFile(filepath.Join(r.tree, name), content); err != nil {
			return err
		}
	}
	return os.CopyFS(filepath.Join(r.tree, docDir, "docs"), os.DirFS("docs"))
}

func compress(content []byte) []byte {
	var packed bytes.Buffer
	// None of these can fail: the level is valid, and the output is memory.
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	_, _ = w.Write(content)
	_ = w.Close()
	return packed.Bytes()
}

// writeTarball packs the tree in one folder, owned by root.
func (r *release) writeTarball(out string) error {
	top := fmt.Sprintf("perfx_%s_%s_%s", r.version, r.os, r.arch)
	var archive bytes.Buffer
	w, tree := tar.NewWriter(&archive), os.DirFS(r.tree)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		header := tar.Header{Name: path.Join(top, name), Mode: 0o755, ModTime: r.date, Uname: "root", Gname: "root"}
		var content []byte
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			header.Name += "/"
		default:
			if content, err = fs.ReadFile(tree, name); path.Dir(name) != "bin" {
				header.Mode = 0o644
			}
		}
		header.Size = int64(len(content))
		if err = errors.Join(err, w.WriteHeader(&header)); err == nil {
			_, err = w.Write(content)
		}
		return err
	})
	if err = errors.Join(err, w.Close()); err != nil {
		return err
	}
	return writeFile(filepath.Join(out, top+".tar.gz"), compress(archive.Bytes()))
}

func (r *release) writeDeb(out string) error {
	// Debian's zsh looks in a folder of its own.
	zsh := filepath.Join(r.tree, "share/zsh")
	if err := os.Rename(zsh+"/site-functions", zsh+"/vendor-completions"); err != nil {
		return err
	}
	err := filepath.WalkDir(r.tree, func(name string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chtimes(name, r.date, r.date))
	})
	if err != nil {
		return err
	}
	version := strings.ReplaceAll(r.version, "-", "~") // which sorts 1.2.0~rc.1 before 1.2.0
	env := []string{"PERFX_VERSION=" + version, "PERFX_ARCH=" + r.arch, "PERFX_TREE=" + r.tree, fmt.Sprint("SOURCE_DATE_EPOCH=", r.date.Unix())}
	_, err = runGo(env, "tool", "-modfile=tools/nfpm/go.mod", "nfpm", "package", "--config", "packaging/nfpm.yaml",
		"--target", filepath.Join(out, fmt.Sprintf("perfx_%s_%s.deb", version, r.arch)))
	return err
}
