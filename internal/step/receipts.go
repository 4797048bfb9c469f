package step

import "tap-mysql/bookmarks"

// AwaitHint notes the receipt of a hint that the run relies on, once the hint has been written. A stream has hints of one
// kind only, so the last receipt is enough.
func AwaitHint(receipt string) Step {
	return Step{func(b *bookmarks.Bookmark) { b.Memo.Receipts = []string{receipt} }}
}

// ForgetUnconfirmedHints is for when the hints that an earlier run relied on in vain have been made up for.
func ForgetUnconfirmedHints() Step {
	return Step{func(b *bookmarks.Bookmark) { b.Memo.Unconfirmed = nil }}
}
