// Undoes the packing of trace_data.py.

export async function inflate(text) {
  const binary = atob(text);
  const packed = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) packed[i] = binary.charCodeAt(i);
  return new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

export async function column({ length, first, least, planes }, Type = Float64Array) {
  const bytes = new Uint8Array(await inflate(planes));
  const values = new Type(length);
  let sum = first;
  for (let i = 0; i < length; i++) {
    let value = 0;
    for (let at = bytes.length - length + i; at >= 0; at -= length) value = value * 256 + bytes[at];
    sum = first === null ? value + least : sum + (value + least);
    values[i] = sum;
  }
  return values;
}
