<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>local.tidemark.Tidemark</id>
  <metadata_license>CC0-1.0</metadata_license>
  <name>Tidemark</name>
  <summary>See where a model's training memory goes</summary>
  <description>
    <p>
      Tidemark opens a neural network's graph and predicts the memory and time of a training step. Drag a checkpoint
      or pick a point on the frontier of memory against recomputation, then apply that plan in PyTorch with one line.
    </p>
    <p>It reads torch.export archives and ONNX, JSON and DOT graphs, and needs neither weights nor a GPU.</p>
  </description>
  <launchable type="desktop-id">tidemark.desktop</launchable>
  <provides>
    <binary>tidemark</binary>
    <mediatype>application/x-tidemark-project</mediatype>
    <mediatype>application/x-pytorch-export</mediatype>
    <mediatype>application/x-onnx</mediatype>
  </provides>
  <content_rating type="oars-1.1"/>
</component>
