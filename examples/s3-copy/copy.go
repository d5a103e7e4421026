package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// maxParts is S3's limit for one upload.
const maxParts = 10_000

type object struct{ bucket, key string }

// parseObject takes the key as it stands, since it is not part of a real URL.
func parseObject(text string) (object, bool) {
	path, ok := strings.CutPrefix(text, "s3://")
	bucket, key, _ := strings.Cut(path, "/")
	return object{bucket, key}, ok && bucket != "" && key != ""
}

// A copier is plain SDK code. Nothing in it knows that keys expire.
type copier struct {
	client   *s3.Client
	partSize int64
	progress io.Writer
}

func (c copier) copy(ctx context.Context, from, to object) error {
	head, err := c.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &from.bucket, Key: &from.key})
	if err != nil {
		return err
	}
	upload, err := c.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: &to.bucket, Key: &to.key, ContentType: head.ContentType, Metadata: head.Metadata,
		ChecksumAlgorithm: types.ChecksumAlgorithmCrc32,
	})
	if err != nil {
		return err
	}
	if err = c.copyParts(ctx, from, head, upload); err == nil {
		return nil
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	abort := &s3.AbortMultipartUploadInput{Bucket: &to.bucket, Key: &to.key, UploadId: upload.UploadId}
	if _, failed := c.client.AbortMultipartUpload(ctx, abort); failed != nil {
		return errors.Join(err, fmt.Errorf("upload %s could not be aborted, and its parts are still stored", *upload.UploadId))
	}
	return err
}

func (c copier) copyParts(ctx context.Context, from object, head *s3.HeadObjectOutput, upload *s3.CreateMultipartUploadOutput) error {
	size := *head.ContentLength
	step := max(c.partSize, size/maxParts+1)
	var parts []types.CompletedPart
	for at := int64(0); at < size || len(parts) == 0; at += step { // an empty object is one empty part
		data := make([]byte, min(step, size-at))
		if err := c.read(ctx, from, head.ETag, at, data); err != nil {
			return err
		}
		// A body that can be rewound can be sent again if the keys are refused.
		number := int32(len(parts) + 1)
		part, err := c.client.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: upload.Bucket, Key: upload.Key, UploadId: upload.UploadId, PartNumber: &number, Body: bytes.NewReader(data),
			ChecksumAlgorithm: types.ChecksumAlgorithmCrc32,
		})
		if err != nil {
			return err
		}
		parts = append(parts, types.CompletedPart{ETag: part.ETag, ChecksumCRC32: part.ChecksumCRC32, PartNumber: &number})
		fmt.Fprintf(c.progress, "copied %d of %d bytes\n", at+int64(len(data)), size)
	}
	_, err := c.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: upload.Bucket, Key: upload.Key, UploadId: upload.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	return err
}

// read fills data from an offset in the version of the object that has the tag.
func (c copier) read(ctx context.Context, from object, tag *string, at int64, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	span := fmt.Sprintf("bytes=%d-%d", at, at+int64(len(data))-1)
	got, err := c.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &from.bucket, Key: &from.key, IfMatch: tag, Range: &span})
	if err != nil {
		return err
	}
	defer got.Body.Close()
	_, err = io.ReadFull(got.Body, data)
	return err
}
