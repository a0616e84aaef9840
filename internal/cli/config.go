package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/config"
	"github.com/perfx/perfx/internal/safetext"
)

type configFlags struct{ list, user, system bool }

func newConfigCommand() *cobra.Command {
	var f configFlags
	cmd := &cobra.Command{
		Use:   "config [KEY[=VALUE]...]",
		Short: "Show and change the defaults in perf's configuration files",
		Example: `  perfx config -l
  perfx config annotate.hide_src_code=true report.children=false
  perfx config --system buildid.dir`,
		RunE: f.run,
	}
	cmd.Flags().BoolVarP(&f.list, "list", "l", false, "print every setting, as is done when no key is given")
	cmd.Flags().BoolVar(&f.user, "user", false, "use only ~/.perfconfig")
	cmd.Flags().BoolVar(&f.system, "system", false, "use only "+config.SystemPath)
	return cmd
}

func (f *configFlags) run(cmd *cobra.Command, args []string) error {
	read, write, mode := config.Paths(), config.WritePath(), fs.FileMode(0o600)
	switch {
	case f.user && f.system:
		return usagef("give either --user or --system")
	case f.list && len(args) > 0:
		return usagef("--list takes no keys")
	case f.user:
		read, write = []string{config.UserPath()}, config.UserPath()
	case f.system:
		read, write, mode = []string{config.SystemPath}, config.SystemPath, 0o644
	}
	var (
		wanted  []string
		changes []config.Entry
	)
	for _, arg := range args {
		key, value, isChange := strings.Cut(arg, "=")
		if key = strings.ToLower(strings.TrimSpace(key)); !isChange {
			wanted = append(wanted, key)
		} else if err := checkChange(cmd, key, value); err != nil {
			return usageError{err}
		} else {
			changes = append(changes, config.Entry{Key: key, Value: value})
		}
	}
	if len(changes) > 0 {
		if write == "" {
			return errors.New("there is no file to write; set HOME or PERF_CONFIG")
		}
		if err := config.Set(write, mode, changes); err != nil || len(wanted) == 0 {
			return err
		}
	}
	return showConfig(cmd, read, wanted)
}

// checkChange tries a value on every command that would use it, so that none is left unable to start.
func checkChange(cmd *cobra.Command, key, value string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	if !config.IsValue(value) {
		return fmt.Errorf("%s cannot be %q, which has a carriage return; does your script have CRLF line ends?", key, value)
	}
	if isOnlyPerfs(key) {
		notice(cmd, "only perf uses %s", key)
	}
	for _, s := range settings() {
		if s.key != key {
			continue
		}
		for _, user := range newRoot().Commands() {
			if err := s.apply(user, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// showConfig prints the keys that are set among those wanted, or all if none is.
func showConfig(cmd *cobra.Command, paths, wanted []string) error {
	found, err := config.Load(paths...)
	if err != nil {
		return err
	}
	for _, warning := range found.Warnings {
		notice(cmd, "%s", warning)
	}
	entries := found.Entries
	if len(wanted) > 0 {
		entries = nil
	}
	for _, key := range wanted {
		if entry := found.Get(key); entry != nil {
			entries = append(entries, *entry)
		} else if err := checkKey(key); err != nil {
			return usageError{err}
		}
	}
	for _, entry := range entries {
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), safetext.Clean(entry.Key+"="+entry.Value)); err != nil {
			return err
		}
	}
	return nil
}
