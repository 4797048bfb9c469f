package tap

import (
	"cmp"
	"fmt"

	"tap-mysql/internal/cloud"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/profile"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/store"
)

type batchConfig struct {
	Encoding struct {
		Format      string `json:"format"`
		Compression string `json:"compression"`
	} `json:"encoding"`
	Storage struct {
		Root     string `json:"root"`
		Prefix   string `json:"prefix"`
		Endpoint string `json:"endpoint"`
	} `json:"storage"`
	Size  int    `json:"batch_size"`
	Scope string `json:"scope"`

	root store.Root
}

func (b *batchConfig) resolve(target *profile.Profile) (_ *spec.Batch, err error) {
	if b == nil {
		return nil, nil //nolint:nilnil // No batch_config means records.
	}
	if b.root, err = b.parseRoot(b.Storage.Root); err != nil {
		return nil, fmt.Errorf("batch_config.storage.root %w", err)
	}
	if b.Storage.Endpoint != "" && (b.root.Scheme == "gs" || b.root.Scheme == "az") {
		return nil, fmt.Errorf("batch_config.storage.endpoint is only for s3://, and the root is on %s://; remove it", b.root.Scheme)
	}
	format := cmp.Or(b.Encoding.Format, "jsonl")
	batch := &spec.Batch{IsParquet: format == "parquet", Prefix: b.Storage.Prefix, Rows: b.Size}
	if b.Scope == "all" {
		batch.Scope = spec.AllRows
	}
	if batch.IsParquet {
		batch.Compression = b.parquetCompression()
	} else if batch.Compression = cmp.Or(b.Encoding.Compression, "gzip"); batch.Compression != "gzip" && batch.Compression != "none" {
		return nil, fmt.Errorf("batch_config.encoding.compression is %s, which only Parquet has; set it to gzip or none, "+
			"or batch_config.encoding.format to parquet", batch.Compression)
	}
	return batch, target.CheckBatch(format, b.root.Scheme)
}

// parquetCompression also serves a nil config.
func (b *batchConfig) parquetCompression() string {
	if b == nil || b.Encoding.Compression == "" {
		return "snappy"
	}
	return b.Encoding.Compression
}

// parseRoot also serves a nil config.
func (b *batchConfig) parseRoot(text string) (store.Root, error) {
	if b == nil {
		return store.ParseRoot(text, "")
	}
	return store.ParseRoot(text, b.Storage.Endpoint)
}

// openStore makes no request.
func openStore(root store.Root, use store.Use) (*store.Store, error) {
	if root.IsLocal() {
		return store.InFolder(root, use), nil
	}
	client, err := cloud.Open(root)
	if err != nil {
		return nil, fault.Input("cannot use %s: %w", root, err)
	}
	return store.InBucket(root, client), nil
}
