package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/karp-preflight/karp-preflight/internal/build"
)

const examples = `Examples:
  karp-preflight demo
  karp-preflight --cluster prod --role arn:aws:iam::111122223333:role/Karpenter
  karp-preflight -f values.yaml -f nodes/ --kube --report-file report.html
  karp-preflight --offline -f values.yaml -f nodes/

Exit codes: 0 nothing failed, 1 a check failed, 2 it could not run,
3 nothing failed but something is unknown.
`

// counted counts a command's arguments before its action runs.
func counted(action cli.ActionFunc, command *cli.Command) cli.ActionFunc {
	return func(c *cli.Context) error {
		wanted := len(strings.Fields(command.ArgsUsage))
		if optional := strings.Count(command.ArgsUsage, "["); c.NArg() > wanted || c.NArg() < wanted-optional {
			return fmt.Errorf("write: %s", usage(command))
		}
		return action(c)
	}
}

func usage(command *cli.Command) string {
	return strings.Join(strings.Fields(fmt.Sprintf("%s %s [flags] %s", build.Name, command.Name, command.ArgsUsage)), " ")
}

// help describes a command within 80 columns, which the library's own help does not.
func help(w io.Writer, command *cli.Command) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\nUsage: %s\n", command.Usage, usage(command))
	if len(command.Subcommands) > 0 {
		fmt.Fprintf(&b, "\n%s\nCommands:\n", command.Description)
	}
	for _, sub := range command.Subcommands {
		fmt.Fprintf(&b, "  %-19s%s\n", sub.Name+" "+sub.ArgsUsage, sub.Usage)
	}
	group := ""
	for _, f := range command.Flags {
		described, _ := f.(interface {
			GetUsage() string
			GetCategory() string
		})
		if described.GetCategory() != group {
			group = described.GetCategory()
			fmt.Fprintf(&b, "\n%s:\n", group)
		}
		names, parts := "--"+f.Names()[0], append(strings.Split(described.GetUsage(), "`"), "")
		if len(f.Names()) > 1 {
			names = "-" + f.Names()[1] + ", " + names
		}
		if _, repeats := f.(*cli.StringSliceFlag); repeats {
			parts[1] += "..."
		}
		fmt.Fprintf(&b, "  %-29s%s\n", names+" "+parts[1], strings.ReplaceAll(described.GetUsage(), "`", ""))
	}
	return writeString(w, b.String())
}

func (p *program) completion(c *cli.Context) error {
	var words []string
	for _, command := range append(slices.Clone(c.App.Commands), &cli.Command{Flags: c.App.Flags}) {
		words = append(words, command.Name)
		for _, f := range command.Flags {
			words = append(words, "--"+f.Names()[0])
		}
	}
	slices.Sort(words)
	bash := fmt.Sprintf("complete -o default -W '%s' %s\n",
		strings.TrimSpace(strings.Join(slices.Compact(words), " ")), build.Name)
	fish, err := c.App.ToFishCompletion()
	script, known := map[string]string{
		"bash": bash, "zsh": "autoload -U +X bashcompinit && bashcompinit\n" + bash, "fish": fish,
	}[c.Args().First()]
	if !known {
		return fmt.Errorf("there is completion for bash, zsh and fish, not %q", c.Args().First())
	} else if err == nil {
		_, err = io.WriteString(p.stdout, script)
	}
	return err
}
