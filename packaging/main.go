//go:build linux

// Command packaging builds perfx's release: for each target a tarball, for Linux also a .deb, and their checksums.
// Run it in the root of the source.
package main

import (
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
)

const (
	mainPackage     = "./cmd/perfx"
	versionVariable = "github.com/perfx/perfx/internal/cli.packagedVersion"
)

// release is one version, built for one system.
type release struct {
	version  string
	os, arch string
	date     time.Time // of the commit, so that the same source gives the same bytes
	tree     string    // the files as they are installed, with bin and share at the top
}

func main() {
	version := flag.String("version", "", "name the release this, as in 1.2.0 (default: from git's tag or commit)")
	targets := flag.String("targets", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64", "build for these systems")
	out := flag.String("o", "dist", "write to this folder")
	flag.Parse()
	log.SetFlags(0)
	log.SetPrefix("packaging: ")
	if flag.NArg() > 0 {
		log.Fatalf("%q is not an option; see -help", flag.Arg(0))
	}
	syscall.Umask(0o022)
	if err := packageAll(strings.TrimPrefix(*version, "v"), strings.Split(*targets, ","), *out); err != nil {
		log.Fatal(err)
	}
}

func packageAll(version string, targets []string, out string) error {
	if !regexp.MustCompile(`^(\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?)?$`).MatchString(version) {
		return fmt.Errorf("%q is not a version; write one such as 1.2.0 or 1.2.0-rc.1", version)
	}
	if _, err := os.Stat(mainPackage); err != nil {
		return fmt.Errorf("%w; run this in the root of the source", err)
	}
	work, err := os.MkdirTemp("", "perfx-packaging-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	// Results wait here until the last build is done: a new file in the source would mark the later builds as dirty.
	finished := filepath.Join(work, "finished")
	if err := os.Mkdir(finished, 0o755); err != nil {
		return err
	}
	for _, target := range targets {
		r := release{version: version, tree: filepath.Join(work, target)}
		if r.os, r.arch, _ = strings.Cut(target, "/"); r.os != "linux" && r.os != "darwin" || r.arch != "amd64" && r.arch != "arm64" {
			return fmt.Errorf("%q is not a target; write linux or darwin, a slash, and amd64 or arm64", target)
		}
		log.Printf("building %s", target)
		if err := r.make(finished); err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
	}
	return publish(finished, out)
}

func (r *release) make(out string) error {
	if err := r.compile(); err != nil {
		return err
	}
	if err := r.stage(); err != nil {
		return err
	}
	if err := r.writeTarball(out); err != nil || r.os != "linux" {
		return err
	}
	return r.writeDeb(out)
}

// compile builds the binary, and takes the date, and the version if none was given, from what Go stamped in it.
func (r *release) compile() error {
	binary := filepath.Join(r.tree, "bin", "perfx")
	if _, err := r.goForTarget("build", "-trimpath", "-ldflags=-s -w -X "+versionVariable+"="+r.version, "-o", binary, mainPackage); err != nil {
		return err
	}
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return err
	}
	if stamped, known := strings.CutPrefix(info.Main.Version, "v"); r.version == "" {
		if r.version = stamped; !known {
			return errors.New("the source is not a git clone, so it has no version; give one with -version")
		}
	}
	r.date = time.Now().Truncate(time.Second)
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			r.date, err = time.Parse(time.RFC3339, setting.Value)
		}
	}
	return err
}

func (r *release) goForTarget(args ...string) (string, error) {
	return runGo([]string{"CGO_ENABLED=0", "GOOS=" + r.os, "GOARCH=" + r.arch}, args...)
}

func runGo(env []string, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(text)), nil
}

// publish copies the packages to the output folder, with a list that sha256sum checks.
func publish(finished, out string) error {
	entries, err := os.ReadDir(finished)
	if err != nil {
		return err
	}
	var sums []byte
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(finished, entry.Name()))
		if err == nil {
			err = writeFile(filepath.Join(out, entry.Name()), content)
		}
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), entry.Name())
		fmt.Println(filepath.Join(out, entry.Name()))
	}
	return writeFile(filepath.Join(out, "SHA256SUMS"), sums)
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
