// Command perfx records, counts and explains where a program's time goes.
package main

import (
	"os"

	_ "github.com/perfx/perfx/cmd/perfx/prefault"
	"github.com/perfx/perfx/internal/cli"
)

func main() {
	growStack(0)
	os.Exit(cli.Run(os.Args[1:]))
}
