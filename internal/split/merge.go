package split

import (
	"fmt"
	"log/slog"
	"slices"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
)

// File is the state of a part, with a name for messages.
type File struct {
	Name  string
	State *bookmarks.State
}

// Merge gives an ordinary state, whose copies have the ranges left that no file shows to have been read. It changes the first file's state.
func Merge(files []File) (*bookmarks.State, error) {
	first, byNumber, err := identify(files)
	if err != nil {
		return nil, err
	}
	var missing []int
	for number := 1; number <= first.Count; number++ {
		if byNumber[number] == nil {
			missing = append(missing, number)
		}
	}
	if missing != nil {
		slog.Warn(fmt.Sprintf("no file is given for the parts %v of %d, so the next run copies their ranges; they must not be running", missing, first.Count))
	}
	merged, unfinished := files[0].State, map[int]bool{}
	for _, name := range namesIn(files) {
		b, left, ok := gather(name, files)
		if !ok {
			continue
		}
		for _, share := range left {
			unfinished[share.Part] = true
		}
		step.MergeShares(left).Apply(&b)
		merged.Put(name, &b)
	}
	for number, file := range byNumber {
		if file != nil && unfinished[number] {
			slog.Warn(fmt.Sprintf("%s is unfinished, so the next run copies what it has left; it must not be running", file.Name))
		}
	}
	return merged, nil
}

// identify checks that the files are different parts of one split. It gives the first one's part, and each file at its number.
func identify(files []File) (first spec.Part, byNumber []*File, err error) {
	byNumber = make([]*File, spec.MostParts+1)
	for i, file := range files {
		part, err := file.State.Part()
		if i == 0 {
			first = part
		}
		switch {
		case err != nil:
			return first, nil, fmt.Errorf("%s: %w", file.Name, err)
		case len(file.State.Names()) == 0:
			return first, nil, fault.Input("%s is empty, or holds no bookmark; leave it out, and if it was a part, the next run copies its ranges", file.Name)
		case !part.IsSet():
			return first, nil, fault.Input("%s is no part of a split, or has been merged already; give only the parts, each as its run left it", file.Name)
		case part.Split != first.Split:
			return first, nil, fault.Input("%s and %s are parts of different splits; give only those of the latest", files[0].Name, file.Name)
		case byNumber[part.Number] != nil:
			return first, nil, fault.Input("%s and %s are both %s; give only the later one", byNumber[part.Number].Name, file.Name, part)
		}
		byNumber[part.Number] = &files[i]
	}
	return first, byNumber, nil
}

func namesIn(files []File) (names []string) {
	for _, file := range files {
		names = append(names, file.State.Names()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// gather gives a stream's bookmark with the warnings of all parts, and what is left of each share. It reports false for a
// stream outside the split.
func gather(name string, files []File) (b bookmarks.Bookmark, left []memo.Share, ok bool) {
	for _, file := range files {
		own, _ := file.State.Get(name) // Those of the split have been read once.
		number := own.Memo.Split.Part.Number
		if number == 0 {
			continue
		}
		if !ok {
			b, left, ok = own, slices.Clone(own.Memo.Split.Shares), true
		}
		for _, warning := range own.Warnings {
			step.Warn(warning).Apply(&b)
		}
		if at := slices.IndexFunc(left, func(s memo.Share) bool { return s.Part == number }); at >= 0 {
			left[at] = memo.Share{Part: number, Ranges: own.Copy.Ranges, Sealed: own.Memo.Columns.SealedRanges}
		}
	}
	return b, slices.DeleteFunc(left, func(s memo.Share) bool { return len(s.Ranges) == 0 }), ok
}
