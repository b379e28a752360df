// Package input reads the files and folders that a command line names.
package input

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/karp-preflight/karp-preflight/checks"
	"github.com/karp-preflight/karp-preflight/internal/yamldoc"
)

// Stdin is the argument that stands for standard input.
const Stdin = "-"

// Files reads each argument: a file, a folder with all the YAML and JSON below it, or Stdin.
func Files(arguments []string, stdin io.Reader) ([]checks.File, error) {
	var files []checks.File
	for i, argument := range arguments {
		if slices.Contains(arguments[:i], argument) {
			continue
		}
		if info, err := os.Stat(argument); argument != Stdin && err == nil && info.IsDir() {
			found, err := folder(argument)
			if err != nil {
				return nil, err
			}
			files = append(files, found...)
			continue
		}
		file, err := File(argument, stdin)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// File reads one file, or Stdin.
func File(name string, stdin io.Reader) (checks.File, error) {
	if name == Stdin {
		return Read("standard input", stdin)
	}
	f, err := os.Open(name) //nolint:gosec // Reading what the user names is the job.
	if err != nil {
		return checks.File{}, unreadable(name, err)
	}
	defer func() { _ = f.Close() }()
	return Read(name, f)
}

// Read reads a stream, and stops as soon as it is over the limit.
func Read(name string, r io.Reader) (checks.File, error) {
	content, err := io.ReadAll(io.LimitReader(r, yamldoc.MaxBytes+1))
	if err != nil {
		return checks.File{}, unreadable(name, err)
	} else if len(content) > yamldoc.MaxBytes {
		return checks.File{}, yamldoc.TooLarge(name)
	}
	return checks.File{Name: name, Content: content}, nil
}

func folder(root string) ([]checks.File, error) {
	var files []checks.File
	// The separator makes the walk follow a root that is a link.
	err := filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		path = filepath.Clean(path)
		switch {
		case err != nil:
			return unreadable(path, err)
		case entry.IsDir() && path != filepath.Clean(root) &&
			(strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			return nil
		}
		file, err := File(path, nil)
		file.Folder = root
		files = append(files, file)
		return err
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s: the folder holds no .yaml, .yml or .json file", root)
	}
	return files, err
}

func unreadable(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s cannot be read: %w", cmp.Or(name, `""`), err)
}
