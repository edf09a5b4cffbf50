<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-tidemark-project">
    <comment>Tidemark project</comment>
    <sub-class-of type="application/zip"/>
    <icon name="tidemark"/>
    <glob pattern="*.tidemark"/>
  </mime-type>
  <mime-type type="application/x-pytorch-export">
    <comment>Exported PyTorch model</comment>
    <sub-class-of type="application/zip"/>
    <glob pattern="*.pt2"/>
  </mime-type>
  <mime-type type="application/x-onnx">
    <comment>ONNX model</comment>
    <glob pattern="*.onnx"/>
  </mime-type>
</mime-info>
