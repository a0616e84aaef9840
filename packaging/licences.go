//go:build linux

package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// borrowedLicences is where Gonum keeps the licences of the code that it took from others.
const borrowedLicences = "THIRD_PARTY_LICENSES"

// linkedLicences joins the licence files of Go and of every library in the binary.
// A package may have its own, so each folder from it up to its module's root is searched.
func (r *release) linkedLicences() ([]byte, error) {
	goRoot, err := runGo(nil, "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}\t{{$.Dir}}{{end}}{{end}}"
	listing, err := r.goForTarget("list", "-deps", "-f", format, mainPackage)
	if err != nil {
		return nil, err
	}
	isLicence := regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-.](md|txt|mit|apache))?$`)
	files := map[string]string{} // paths by title
	for _, line := range strings.Split(fmt.Sprintf("Go\t%s\t%[1]s\n%s", goRoot, listing), "\n") {
		fields := strings.Split(line, "\t")
		module, top, found := fields[0], fields[1], false
		for dir := fields[2]; len(dir) >= len(top); dir = filepath.Dir(dir) {
			entries, err := os.ReadDir(dir)
			if err != nil {
				return nil, err
			}
			borrowed, _ := os.ReadDir(filepath.Join(dir, borrowedLicences)) // few have the folder
			for _, entry := range borrowed {
				path := filepath.Join(dir, borrowedLicences, entry.Name())
				files[module+": "+path[len(top)+1:]] = path
			}
			for _, entry := range entries {
				if path := filepath.Join(dir, entry.Name()); isLicence.MatchString(entry.Name()) {
					files[module+": "+path[len(top)+1:]], found = path, true
				}
			}
		}
		if !found {
			return nil, fmt.Errorf("%s has no licence file in %s", module, top)
		}
	}
	text := []byte("perfx contains the following software, under these licences.\n")
	for _, title := range slices.Sorted(maps.Keys(files)) {
		content, err := os.ReadFile(files[title])
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, "\n==== %s ====\n\n%s\n", title, content)
	}
	return text, nil
}
