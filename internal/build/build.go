// Package build names the program and its version.
package build

import (
	"runtime/debug"
	"strings"
)

// Name is the program's name.
const Name = "karp-preflight"

const module = "github.com/karp-preflight/karp-preflight"

// stamped is set by "make dist".
var stamped string

// Version returns the version of this module, also where another program imports it.
func Version() string {
	version := stamped
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module {
				version = m.Version
			}
		}
	}
	if version == "" || version == "(devel)" {
		return "devel"
	}
	return strings.TrimPrefix(version, "v")
}
