package tests

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tap-mysql/tests/harness"
)

var (
	markdownLink    = regexp.MustCompile(`\]\(([^)#]*)(?:#([^)]*))?\)`)
	markdownHeading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor     = regexp.MustCompile(`[^\w -]`)
	quotedMessage   = regexp.MustCompile("(?m)^\\| `([^`]*)` \\|")
	joinedLiterals  = regexp.MustCompile(`"\s*\+\s*"`)
)

func prose(t *testing.T, page string) string {
	t.Helper()
	return fencedBlock.ReplaceAllString(readText(t, page), "")
}

func anchors(t *testing.T, page string) (names []string) {
	t.Helper()
	for _, heading := range markdownHeading.FindAllStringSubmatch(prose(t, page), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	readme := filepath.Join(harness.Root(t), "README.md")
	pages, _ := filepath.Glob(filepath.Join(harness.Root(t), "docs", "*.md"))
	for _, page := range pages {
		if link := "(docs/" + filepath.Base(page) + ")"; !strings.Contains(prose(t, readme), link) {
			t.Errorf("README.md has no link %s", link)
		}
	}
	for _, page := range append(pages, readme) {
		for _, link := range markdownLink.FindAllStringSubmatch(prose(t, page), -1) {
			file, anchor, target := link[1], link[2], page
			if strings.Contains(file, "://") {
				continue
			} else if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s: the link to %s#%s leads nowhere", filepath.Base(page), file, anchor)
			}
		}
	}
}

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	t.Parallel()
	var sources strings.Builder
	for _, folder := range []string{"tap", "streams", "catalog", "bookmarks", "internal"} {
		err := filepath.WalkDir(filepath.Join(harness.Root(t), folder), func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				sources.WriteString(joinedLiterals.ReplaceAllString(readText(t, path), ""))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	messages := quotedMessage.FindAllStringSubmatch(prose(t, filepath.Join(harness.Root(t), "docs", "troubleshooting.md")), -1)
	if len(messages) == 0 {
		t.Fatal("the page quotes no message")
	}
	for _, message := range messages {
		for part := range strings.SplitSeq(message[1], "…") {
			if !strings.Contains(sources.String(), part) {
				t.Errorf("no message has the words %q", part)
			}
		}
	}
}
