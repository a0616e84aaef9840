// Command perfx records, counts and explains where a program's time goes.
package main

import (
	"os"

	"github.com/perfx/perfx/internal/cli"
)

func main() {
	growStack(0)
	os.Exit(cli.Run(os.Args[1:]))
}
